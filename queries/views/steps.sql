-- What did each `task.step` of your own methods return?
-- Grain: one row per (path).
--   path: the name of the step in the run
--   benchmark: the benchmark's name
--   problem: the problem's id
--   repeat: from 0
--   method: the method
--   name: the name that the method gave it
--   result: what its function returned, as JSON
select
    path, place.benchmark, place.problem, place.repeat, place.method, name,
    text_of(text_ids[1]) as result
from step_taken
