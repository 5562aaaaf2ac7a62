-- What did each pool hold, and what did the judge make of it?
-- Grain: one row per (benchmark, problem, repeat, method, pool, rank).
--   benchmark: the benchmark's name
--   problem: the problem's id
--   repeat: from 0
--   method: the method whose pool it is
--   rank: its place in the pool, which is bank order
--   strategy: the strategy that produced it
--   answer: its final answer, if any
--   correct: whether that is right
--   chosen: whether it was picked; null while the judge is pending
--   position: where the judge saw it, from 1; null if it was not shown
--   defects: the defects that the judge named
--   review: the judge's check of it
--   path: the reply
--   text: the certificate
--   pool: its name, where a method judges within steps of its own
select
    pools.benchmark, pools.problem, pools.repeat, pools.method, rank, pools.strategy,
    pools.answer, pools.correct, chosen, position, defects, review, path,
    text_of(text_id) as text, pools.pool
from pools
join replies on path = turn
