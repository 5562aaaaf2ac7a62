-- Every certificate with its grade. It has its turn's grade, unless its method changed the answer.
-- Grain: one row per (seq).
select
    submitted.seq,
    place.benchmark, place.problem, place.repeat, place.method, place.pool,
    rank, strategy, turn, answer,
    if(own.seq is null, graded.correct, own.correct) as correct,
    if(own.seq is null, graded.score, own.score) as score,
    if(own.seq is null, graded.feedback, own.feedback) as feedback,
    "group" as answer_group,
    place
from certificate_submitted as submitted
left join graded on graded.path = turn || '/grade'
left join graded as own on own.path = submitted.path || '/grade'
