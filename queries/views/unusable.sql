-- How many replies could not be used? `max_unusable` stops a run that has too many.
-- Grain: one row per (member, kind, cause).
--   member: the model that was asked
--   kind: turn, or the kind of JSON that was asked for: mutations, audit, verdict or preference
--   cause: length, empty, refusal, moderation, context_overflow, oversized, or malformed
--   unusable: how many. A reply in JSON counts only if the attempt to repair it failed too
--   replies: all replies of that kind from that model, not counting repairs
with asked as (
    select member, kind, finish, calls - calls_for_tools as calls from usage where not repair
),
spoiled as (
    select member, kind, finish as cause, calls
    from asked
    where kind = 'turn' and finish not in ('stop', 'other') and calls > 0
    union all
    select member, place.kind, if(finish in ('stop', 'other'), 'malformed', finish), 1
    from reply_unusable
),
totals as (
    select member, kind, sum(calls)::bigint as replies from asked group by member, kind
)
select member, kind, cause, sum(calls)::bigint as unusable, replies
from spoiled
join totals using (member, kind)
group by member, kind, cause, replies
order by member, kind, cause
