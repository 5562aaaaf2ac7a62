-- Which of two solutions did a model prefer?
-- Grain: one row per (path).
--   seq: the number of the event that records it
--   path: the name of its step
--   split: train or test
--   benchmark: the benchmark's name
--   problem: the problem's id
--   method: panel, trial, or the method that held the tournament
--   member: the model that was asked
--   first: the path of the solution shown as A
--   second: the path of the solution shown as B
--   choice: A or B; null if the reply was unusable
--   reason: the model's reason, or what made its reply unusable
--   repeat: from 0
select
    seq, path, place.split, place.benchmark, place.problem, place.method,
    member, "first", "second", choice, reason, place.repeat
from preference_stated
