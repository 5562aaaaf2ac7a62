-- Which attempts brought no reply?
-- Grain: one row per (seq).
--   seq: the number of the failure's event, or of the request's if it was interrupted
--   path: the name of its step
--   member: the model that was asked
--   reason: the kind of fault, or interrupted if sat was stopped before a reply came
--   detail: what the server or the network said
--   billable: whether it may have been billed
with attempts as (
    select seq, path, member, 'sent' as what, reserved_usd, batched from request_sent
    union all by name
    select seq, path, member, 'failed' as what, reason, detail, billable from attempt_failed
    union all by name
    select seq, path, 'answered' as what from received
),
followed as (
    select
        *,
        lead(what) over step as next,
        if(what = 'sent', reserved_usd, lag(reserved_usd) over step) is not distinct from 0 as free
    from attempts
    window step as (partition by path order by seq)
),
last_session as (
    select running, coalesce((select max(seq) from run_resumed), 0) as began from head
)
select
    seq, path, member,
    coalesce(reason, 'interrupted') as reason,
    detail,
    not free and coalesce(billable, true) as billable
from followed, last_session
where what = 'failed'
    or (what = 'sent' and batched is null and coalesce(next = 'sent', not running or seq < began))
