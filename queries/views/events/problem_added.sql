-- Which problems were added, in the seeded order?
-- Grain: one row per (seq).
-- The texts are the problem, its row (maybe absent or empty), its pictures, then its context.
with stored as (
    select seq, path, text_ids, unnest(from_json(payload, '{
        "split": "varchar", "benchmark": "varchar", "id": "varchar", "gold": "varchar",
        "grader": "varchar", "answer_format": "varchar", "options": ["varchar"],
        "answer_type": "varchar", "other_golds": ["varchar"], "group": "varchar",
        "images": "integer", "context": [["varchar"]], "examples": "integer",
        "system_prefix": "integer"
    }'))
    from log
    where type = 'ProblemAdded'
)
select * replace (
    coalesce(options, []) as options,
    coalesce(other_golds, []) as other_golds,
    coalesce(images, 0) as images,
    coalesce(context, []) as context,
    coalesce(examples, 0) as examples,
    coalesce(system_prefix, 0) as system_prefix
)
from stored
