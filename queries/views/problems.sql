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
--   other_golds: answers that are as right as the gold
--   response: short, or open where the whole reply is the answer
--   group: problems of a benchmark that share this are related; null if it stands alone
--   images: how many pictures it has
--   row: the other columns of the problem file, as JSON; null in runs that did not record them
select
    benchmark, id as problem, split, text, options,
    text || if(len(options) = 0, '', chr(10)) || array_to_string(
        [format(e'\n({}) {}', chr(64 + i::integer), option) for option, i in options], ''
    ) as statement,
    gold, grader, other_golds, if(answer_format = 'open', 'open', 'short') as response,
    "group", images, nullif(text_of(text_ids[2]), '')::json as "row"
from (select *, text_of(text_ids[1]) as text from problem_added)
