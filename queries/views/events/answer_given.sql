-- What did each method answer?
-- Grain: one row per (seq).
select seq, path, place, unnest(from_json(payload, '{
    "turn": "varchar", "answer": "varchar", "correct": "boolean", "unanswered_reason": "varchar",
    "score": "double", "feedback": "varchar", "openings_read": ["varchar"]
}'))
from log
where type = 'AnswerGiven'
