-- What did each method score on each problem, with its repeats averaged?
-- Grain: one row per (benchmark, problem, method).
-- `oracle`, `oracle_all` and `coverage:METHOD` count as methods too. Where the team was skipped,
-- the members' answer was the only one on offer, so it alone decides the coverage.
with counted as (
    select * from answers where counted
),
opened as (
    select benchmark, problem, repeat, bool_or(correct) as correct
    from counted
    where method like 'member:%'
    group by benchmark, problem, repeat
    having count(*) = (select len(team) from setup)
),
covered as (
    select benchmark, problem, repeat, method, bool_or(correct) as correct
    from candidates
    semi join counted using (benchmark, problem, repeat, method)
    group by benchmark, problem, repeat, method
    union all
    select benchmark, problem, repeat, method, correct
    from counted
    semi join (select place.* from team_skipped) using (benchmark, problem, repeat, method)
),
outcomes as (
    select benchmark, problem, method, correct, score as mark from counted
    union all
    select benchmark, problem, 'oracle', correct, null from opened
    union all
    select benchmark, problem, 'oracle_all', correct, null
    from best_openings semi join opened using (benchmark, problem, repeat)
    union all
    select benchmark, problem, 'coverage:' || method, correct, null from covered
)
select benchmark, problem, method, avg(correct::integer) as score, count(*) as repeats,
    avg(mark) as mark
from outcomes
group by benchmark, problem, method
