-- How did each strategy do on the training problems that it tried?
-- Grain: one row per (strategy, problem).
--   strategy: the strategy's name
--   benchmark: the training benchmark
--   problem: the problem's id
--   purpose: why it tried this problem: source, probe or selection
--   answer: the certificate's answer
--   correct: whether that is right
--   convinced: with `objective = "demonstrable"`, whether the judge preferred it to a wrong one
--   solved: whether learning counts it as solved: it is correct, and `convinced` is not false
--   seq: the number of the event that records it
select
    strategy, place.benchmark, place.problem, purpose, answer, correct, convinced,
    correct and coalesce(convinced, true) as solved,
    seq
from trial_scored
