-- Which steps of their own did users' methods take? Each one's text is its result, as JSON.
-- Grain: one row per (seq).
select seq, path, place, text_ids, unnest(from_json(payload, '{
    "inputs": "varchar", "name": "varchar", "revision": "varchar"
}'))
from log
where type = 'StepTaken'
