-- Each member's own graded answer to each test problem. All methods share these.
-- Grain: one row per (path).
select received.*, answer, correct, score, feedback
from received
join graded on graded.path = received.path || '/grade'
left join answer_extracted on answer_extracted.path = received.path || '/answer'
where split = 'test' and method = 'opening'
