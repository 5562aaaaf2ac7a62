-- The members' graded answers alone to test problems, which the methods share.
-- Grain: one row per (path).
select received.*, answer, correct, score, feedback
from received
join graded on graded.path = received.path || '/grade'
left join answer_extracted on answer_extracted.path = received.path || '/answer'
where split = 'test' and method = 'opening'
