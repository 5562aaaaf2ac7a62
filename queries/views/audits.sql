-- Does a strategy give away the training problem that prompted it?
-- Grain: one row per (strategy).
--   strategy: the strategy's name
--   passed: whether it passed. An unusable audit counts as a failure
--   reason: the auditor's reason
--   seq: the number of the event that records it
--   quote: the phrase of the strategy that the auditor found least general
--   finding: what the auditor took that phrase for: general advice, or leak
-- `quote` and `finding` are read from the auditor's reply, which may have words around its JSON.
with usable as (
    select strategy, text_of(arg_max(text_id, seq)) as reply
    from received
    where kind = 'audit'
        and strategy not in (select place.strategy from reply_unusable where place.kind = 'audit')
    group by strategy
),
fields as (
    select
        strategy,
        regexp_extract(reply, '"quote"\s*:\s*"((?:[^"\\]|\\.)*)"', 1) as escaped,
        regexp_extract(reply, '"finding"\s*:\s*"(general advice|leak)"', 1) as finding
    from usable
)
select
    strategy, passed, reason, seq,
    coalesce(try(('"' || escaped || '"')::json->>'$'), escaped) as quote,
    finding
from strategy_audited
left join fields using (strategy)
