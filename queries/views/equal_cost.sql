-- Does each method beat a plain vote that costs as much? It needs the method `self_consistency`.
-- Grain: one row per (benchmark, method).
--   benchmark: the benchmark's name
--   method: a method of the experiment
--   unit: usd; or tokens, if a price is unknown or all is free; or calls, if tokens are unknown too
--   cost: what one of the method's answers costs on average, in that unit
--   samples: how many samples `self_consistency` drew for each answer
--   k: how many of the first samples cost no more than the method
--   vote_cost: what those k cost
--   costs_more: whether the method costs more than all the samples, which favours the method
--   n: problems that both have finished
--   accuracy: the method's, on those problems
--   vote_accuracy: that of the vote of k samples. A tie among fewer than all counts as its expected
--     value. It is null if k is 0, or if it would take a call to a judge or a grader
--   difference: accuracy less vote_accuracy
select
    benchmark, method, unit, cost, samples, k, k_cost as vote_cost, costs_more,
    count(*) as n,
    avg(method_score) as accuracy,
    avg(score) as vote_accuracy,
    avg(method_score - score) as difference
from equal_budgets
left join equal_votes using (benchmark, problem, method)
group by benchmark, method, unit, cost, samples, k, k_cost, costs_more
order by benchmark, method
