-- Does a strategy leak its source problem?
-- Grain: one row per (strategy).
--   strategy: the strategy's name
--   passed: false also when the auditor's reply was unusable
--   reason: the auditor's reason
--   seq: the event
--   quote: the phrase of the strategy that the auditor found least general
--   finding: what it took that for: general advice, or leak
-- The last two are read from the auditor's reply, which may have words around its JSON.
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
