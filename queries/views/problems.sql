-- Which problems does the run hold?
-- Grain: one row per (benchmark, problem).
--   benchmark: the benchmark's name
--   problem: the problem's id
--   split: train or test
--   text: the problem, without its options
--   options: the options, in the order shown
--   statement: the problem as models read it, with its lettered options
--   gold: the right answer; with options, its letter
--   grader: the rule that compares answers
with added as (
    select benchmark, problem, split, payload, payload->>'$.options[*]' as options, text_ids[1] as id
    from log
    where type = 'ProblemAdded'
)
select
    benchmark, problem, split, text, options,
    text || if(len(options) = 0, '', chr(10)) || array_to_string(
        [format(e'\n({}) {}', chr(64 + i::integer), option) for option, i in options], ''
    ) as statement,
    payload->>'gold' as gold,
    payload->>'grader' as grader
from added
join texts using (id)
