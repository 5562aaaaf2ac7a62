-- Was any of the team's openings on a test problem right? Shared and fresh ones both count.
-- Grain: one row per (benchmark, problem, repeat).
with drawn as (
    select benchmark, problem, repeat, correct from shared_openings
    union all
    select benchmark, problem, repeat, correct
    from received
    join graded on graded.path = received.path || '/grade'
    cross join setup
    where split = 'test' and kind = 'opening' and openings_by_method[method] = 'fresh'
)
select benchmark, problem, repeat, bool_or(correct) as correct
from drawn
group by benchmark, problem, repeat
