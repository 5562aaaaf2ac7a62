-- Which problems are related to others, and so share a group?
-- Grain: one row per (benchmark, problem).
select benchmark, id as problem, "group" from problem_added where "group" is not null
