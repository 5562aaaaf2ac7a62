-- Which strategies are in the bank, and what decided each pick?
-- Grain: one row per (rank).
--   rank: the order in which it was picked, from 1
--   strategy: the strategy's name
--   newly_covered: how many training problems it solves that no earlier pick does
--   new_problems: the ids of those problems
--   runner_up: the strategy that came second. Lazy selection ranks a strategy as if it had solved
--     every problem that it did not try
--   decided_by: what put it ahead: newly_covered, covered_N_times, fewer_turns, name or
--     only_candidate; loaded if the bank came from a file
--   seq: the number of the event that records it
with loaded as (
    select seq, [(banked.strategy->>'name') for banked in strategies] as names
    from bank_frozen
    where not learned
)
select
    rank, strategy,
    len(strategy_picked.newly_covered) as newly_covered,
    strategy_picked.newly_covered as new_problems,
    standings[2].strategy as runner_up,
    decided_by, seq
from strategy_picked
union all
select generate_subscripts(names, 1), unnest(names), null, null, null, 'loaded', seq from loaded
order by rank
