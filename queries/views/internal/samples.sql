-- What did each sample of `self_consistency` cost and answer?
-- Grain: one row per (benchmark, problem, repeat, number).
-- Samples with equivalent answers share an `answer_group`, as the real vote found them.
with steps as (
    select *, regexp_extract(
        coalesce(follows, path), '^(.*/self_consistency)/sample(\d+)/[^/]+$', ['home', 'number']
    ) as step
    from received
    where method = 'self_consistency'
),
turns as (
    select
        benchmark, problem, repeat, step.home, step.number::integer as number,
        arg_max(path, seq) as last_reply,
        count(*) as calls,
        if(count(input_tokens + output_tokens) = count(*), sum(input_tokens + output_tokens), null) as tokens,
        if(count(cost_usd) = count(*), fsum(cost_usd), null) as usd
    from steps
    where step.number != ''
    group by all
),
answered as (
    select
        turns.*, answer, correct, groups,
        count(answer) over (partition by home order by number) as position
    from turns
    left join answer_extracted on answer_extracted.path = last_reply || '/answer'
    left join graded on graded.path = last_reply || '/grade'
    left join answers_grouped on answers_grouped.path = home || '/vote/groups'
)
select
    benchmark, problem, repeat, number, calls, tokens::bigint as tokens, usd, correct,
    -- No groups are recorded where all the answers are spelled alike.
    if(answer is null, null, coalesce(groups[position], 0)) as answer_group
from answered
