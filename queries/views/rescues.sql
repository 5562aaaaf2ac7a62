-- Where was a method right although every member's opening was wrong?
-- Grain: one row per (benchmark, problem, repeat, method).
--   benchmark: the benchmark's name
--   problem: the problem's id
--   repeat: from 0
--   method: the method that was right
--   answer: its answer
--   openings: the members' own answers, in the order of their names
--   turn: the path of the reply that gave the answer
with all_wrong as (
    select benchmark, problem, repeat, list(answer order by method) as openings
    from answers
    where method like 'member:%'
    group by benchmark, problem, repeat
    having not bool_or(correct)
)
select
    benchmark, problem, repeat, method, answer,
    [in_full(opening) for opening in openings] as openings, turn
from answers
join all_wrong using (benchmark, problem, repeat)
where correct
