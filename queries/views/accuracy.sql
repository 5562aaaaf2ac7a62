-- How accurate is each method on each benchmark?
-- Grain: one row per (benchmark, method).
--   benchmark: the benchmark's name
--   method: a member alone is member:NAME
--   n: answers counted, over all repeats
--   correct: right answers
--   unanswered: answers that are wrong for lack of a final answer
--   pending: answers that are still to be given or counted, and so are in no rate
--   accuracy: the mean over problems, each with its repeats averaged
--   faulted: the pending answers that a provider's fault left among the counted ones
--   mean_score: the mean of `answers.score`, averaged as accuracy is
with benchmarks as (
    select unnest(map_keys(test_sizes)) as benchmark, unnest(map_values(test_sizes)) * repeats as due
    from setup
),
named as (
    select unnest(methods || ['member:' || member for member in team]) as method from setup
),
counts as (
    select
        benchmark, method,
        count(*) as answered,
        count(*) filter (correct) as right_answers,
        count(*) filter (answer is null) as blanks
    from answers
    where counted
    group by benchmark, method
),
faults as (
    select benchmark, method, count(*) as faulted from prefixes where faulted group by benchmark, method
),
rates as (
    select benchmark, method, avg(score) as accuracy, avg(mark) as mean_score
    from scores
    group by benchmark, method
)
select
    benchmark, method,
    coalesce(answered, 0) as n,
    coalesce(right_answers, 0) as correct,
    coalesce(blanks, 0) as unanswered,
    due - n as pending,
    accuracy,
    coalesce(faulted, 0) as faulted,
    mean_score
from benchmarks
cross join named
left join counts using (benchmark, method)
left join faults using (benchmark, method)
left join rates using (benchmark, method)
where due > 0
order by benchmark, method
