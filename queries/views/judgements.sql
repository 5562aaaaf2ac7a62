-- How was each pool decided? A problem on which the team was skipped has no pool.
-- Grain: one row per (path).
--   path: the name of the decision's step
--   benchmark: the benchmark's name
--   problem: the problem's id
--   repeat: from 0
--   method: the method whose pool it is
--   decided_by: verdict, unanimous, vote, tournament, no_answers, or fallback_vote if the
--     verdict was unusable
--   chosen: the path of the certificate that was picked
--   reason: the judge's reason, or what made its verdict unusable
--   matches: a tournament's matches, in order
--   seq: the number of the event that records it
--   pool: the pool's name, if the method judges more than one
select
    path, place.benchmark, place.problem, place.repeat, place.method,
    decided_by, chosen, reason, matches, seq, place.pool
from pool_judged
