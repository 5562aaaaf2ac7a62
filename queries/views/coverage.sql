-- How often does a pool hold a right answer, and how often is it chosen?
-- Grain: one row per (benchmark, method).
--   benchmark: the benchmark's name
--   method: a method with a pool of certificates
--   pool_size: the mean number of certificates that really ran for one answer
--   coverage: share of problems where some certificate is right
--   accuracy: share where the chosen one is right
--   selection_gap: coverage less accuracy
--   skipped: answers that convened no team. Each counts as covered if the members' answer is right
with by_answer as (
    select benchmark, problem, repeat, method, count(distinct (turn, answer)) as size, false as skipped
    from pools
    group by benchmark, problem, repeat, method
    union all
    select place.benchmark, place.problem, place.repeat, place.method, 0, true from team_skipped
),
sizes as (
    select benchmark, method, avg(size) as pool_size, count(*) filter (skipped) as skipped
    from by_answer
    semi join (from answers where counted) using (benchmark, problem, repeat, method)
    group by benchmark, method
),
covered as (
    select benchmark, method[10:] as method, avg(score) as coverage
    from scores
    where method like 'coverage:%'
    group by benchmark, method
)
select benchmark, method, pool_size, coverage, accuracy, coverage - accuracy as selection_gap, skipped
from sizes
join covered using (benchmark, method)
join accuracy using (benchmark, method)
order by benchmark, method
