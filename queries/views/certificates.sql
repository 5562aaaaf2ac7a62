-- Which solutions did each pool hold, and what did the judge make of them?
-- Grain: one row per (benchmark, problem, repeat, method, pool, rank).
--   benchmark: the benchmark's name
--   problem: the problem's id
--   repeat: from 0
--   method: the method whose pool it is
--   rank: its place in the pool, which follows the order of the bank
--   strategy: the strategy that produced it
--   answer: its final answer, if any
--   correct: whether that is right
--   chosen: whether it was picked; null until the pool is decided
--   position: its place among those shown to the judge, from 1; null if it was not shown
--   defects: the defects that the judge named
--   review: what the judge wrote when checking it
--   path: its path in `messages`
--   text: the certificate
--   pool: the pool's name, if the method judges more than one
select
    pools.benchmark, pools.problem, pools.repeat, pools.method, rank, pools.strategy,
    pools.answer, pools.correct, chosen, position, defects, review, path,
    text_of(text_id) as text, pools.pool
from pools
join replies on path = turn
