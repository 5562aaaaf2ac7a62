-- How far is each run, and what has it cost?
-- Grain: one row per ().
--   status: finished, running or stopped
--   parent: the run that it was forked from
--   digest: the hash of its last event, which covers all those before
--   calls: answered calls, including reused ones
--   reused_calls: calls copied from other runs
--   cost_usd: what its calls are known to have cost; null if nothing is known
--   unknown_cost_calls: answered calls whose cost is unknown
--   unknown_cost_attempts: failed or interrupted attempts that may have been billed
--   answers: test answers counted so far, including the members' own; for a labelling, its labels
--   pending: test answers that are not yet given, or not yet counted
--   stopped_because: why it last stopped, if that is known
--   started_at: when it began, in UTC
--   experiment: its settings, as JSON
--   kind: experiment, smoke, questions or labelling. Release 0.1 recorded a single question as
--     question
--   edited: whether a user wrote a reply in it, or in a run that it forks, labels or takes its bank
--     from
--   redone: whether a user had chosen replies asked for again, in it or in such a run
with spend as (
    select
        count(*) as calls,
        count(*) filter (reused) as reused_calls,
        coalesce(fsum(cost_usd), 0) as known_usd,
        count(*) filter (cost_usd is null) as unknown_cost_calls
    from calls
),
progress as (
    select coalesce(sum(n), 0) as answers, coalesce(sum(pending), 0) as pending
    from (
        select n, pending from accuracy
        union all
        select count(*), (select labelling.conversations from run_started) - count(*)
        from conversation_labelled
    )
)
select
    case
        when exists (from run_finished) then 'finished'
        when running then 'running'
        when exists (from run_stopped where seq = head.seq and reasons = []) then 'finished'
        else 'stopped'
    end as status,
    parent,
    digest,
    calls,
    reused_calls,
    if(unknown_cost_calls > 0 and known_usd = 0, null, known_usd) as cost_usd,
    unknown_cost_calls,
    (select count(*) from failures where billable) as unknown_cost_attempts,
    answers::bigint as answers,
    pending::bigint as pending,
    (
        select nullif(array_to_string(reasons, ' '), '')
        from run_stopped
        where seq = head.seq and not running
    ) as stopped_because,
    make_timestamp(started_at * 1000000) as started_at,
    head.start->'experiment' as experiment,
    run_kind as kind,
    edited,
    redone
from setup, head, spend, progress
