-- Where did each eligible strategy stand at each pick?
-- Grain: one row per (rank, place).
--   rank: the number of the pick, as in `bank`
--   place: the strategy's place; 1 is the one that was picked
--   strategy: the strategy's name
--   gains: how many problems it solves that the earlier picks solve never, once, twice and so on
--   turns: its length, which breaks ties
--   untried: how many problems it had not tried. `gains` counts them as solved
select rank, generate_subscripts(standings, 1) as place, unnest(standings, max_depth := 2)
from strategy_picked
