-- What did programs print, and which plain texts did users' methods return?
-- Grain: one row per (seq).
select seq, path, place, text_ids, unnest(from_json(payload, '{
    "inputs": "varchar", "revision": "varchar"
}'))
from log
where type = 'OutputReturned'
