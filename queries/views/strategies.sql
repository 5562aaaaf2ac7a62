-- Which strategies were proposed or loaded, and what became of each?
-- Grain: one row per (strategy).
--   strategy: its name. That of a mutation ends with its source problem's number, round and
--     candidate, as in s1r4c2
--   parent: the strategy that it is a mutation of
--   source_problem: the training problem that prompted it
--   round: the round of reflection that proposed it
--   rationale: the reflector's reason for it
--   definition: the strategy in words
--   turns: turns in one conversation, not counting the openings and the certificate
--   fate: banked, outranked, merged, failed_source, rejected, duplicate or pending
--   same_as: for a duplicate or merged strategy, the identical one that was kept
--   seq: the number of the event that records it
--   origin: the bank or run that `learn.start_from` took it from, if any
with proposed as (
    select * exclude (path, reply) replace (strategy->>'name' as strategy) from strategy_proposed
),
frozen as (
    select seq, unnest(strategies, max_depth := 2) from bank_frozen
),
known as (
    select * from proposed
    union all by name
    select * replace (strategy->>'name' as strategy) from frozen where not exists (from proposed)
),
merges as (
    select strategy, "into" as merged_into from strategy_merged
)
select
    known.strategy, parent, source_problem, round, rationale, definition, turns,
    case
        when known.strategy in (select strategy from bank) then 'banked'
        when duplicate_of is not null then 'duplicate'
        when not passed then 'rejected'
        when not solved then 'failed_source'
        when merged_into is not null then 'merged'
        when exists (from frozen) then 'outranked'
        else 'pending'
    end as fate,
    coalesce(duplicate_of, merged_into) as same_as,
    known.seq, origin
from known
left join strategy_audited using (strategy)
left join merges using (strategy)
left join trials on trials.strategy = known.strategy and problem = source_problem
order by known.seq
