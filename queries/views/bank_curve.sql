-- What would the first k strategies of the bank have achieved?
-- Grain: one row per (benchmark, method, k).
--   benchmark: the benchmark's name
--   method: a method with a pool
--   k: how many strategies; a pool that stopped early counts as far as it ran
--   n: answers counted
--   coverage: share where one of the first k certificates is right
--   vote_accuracy: share where their vote is right, a tie counting as its expected value
--   skipped: of n, those that convened no team, which count at every k with the members' answer
with counted as (
    select benchmark, problem, repeat, method, rank, answer_group, correct, false as skipped
    from pools
    semi join (from answers where counted) using (benchmark, problem, repeat, method)
    where final
    union all
    select benchmark, problem, repeat, method, 1, 0, correct, true
    from answers
    semi join (select place.* from team_skipped) using (benchmark, problem, repeat, method)
    where counted
),
sizes as (
    select distinct method, rank as k from counted
),
answer_groups as (
    select
        benchmark, method, k, problem, repeat,
        count(answer_group) as votes,
        bool_or(correct) as covered,
        bool_or(skipped) as skipped,
        avg(correct::integer) as score,
        votes = max(votes) over (partition by benchmark, method, k, problem, repeat) as leads
    from counted
    join sizes using (method)
    where rank <= k
    group by benchmark, method, k, problem, repeat, answer_group
),
by_pool as (
    select
        benchmark, method, k,
        bool_or(covered) as covered,
        bool_or(skipped) as skipped,
        avg(score) filter (leads) as score
    from answer_groups
    group by benchmark, method, k, problem, repeat
)
select
    benchmark, method, k,
    count(*) as n,
    avg(covered::integer) as coverage,
    avg(score) as vote_accuracy,
    count(*) filter (skipped) as skipped
from by_pool
group by benchmark, method, k
order by benchmark, method, k
