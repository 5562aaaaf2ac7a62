-- What was the run started with?
-- Grain: one row per (seq).
with stored as (
    select seq, path, unnest(from_json(payload, '{
        "experiment": "json", "prices": "json", "versions": "json", "at": "bigint", "reuse": "boolean",
        "revisions": "map(varchar, varchar)",
        "parent": {"name": "varchar", "seq": "bigint", "digest": "varchar", "reusable": ["varchar"],
            "edited": ["varchar"], "redone": ["varchar"]},
        "kind": "varchar", "about": "varchar", "prompts": "map(varchar, varchar)",
        "openings": "map(varchar, varchar)", "train_size": "bigint",
        "test_sizes": "map(varchar, bigint)", "bank": "json",
        "edits": "map(varchar, varchar)", "redo": ["varchar"],
        "labelling": {
            "name": "varchar", "question": "varchar", "labels": ["varchar"], "where": "varchar",
            "limit": "bigint", "source": {"name": "varchar", "seq": "bigint", "digest": "varchar",
                "edited": ["varchar"], "redone": ["varchar"]},
            "conversations": "bigint"
        },
        "switches": {
            "draws_by": "varchar", "stand_ins_open_anew": "boolean",
            "notes_openings_read": "boolean", "scores_samples": "boolean"
        },
        "tools": "json", "starting_bank": "json", "left_out": "map(varchar, bigint)",
        "shard": ["integer"], "read_by_earlier_rules": "boolean"
    }'))
    from log
    where type = 'RunStarted'
)
select * replace (
    coalesce(reuse, false) as reuse,
    coalesce(read_by_earlier_rules, false) as read_by_earlier_rules,
    {
        draws_by: coalesce(switches.draws_by, 'text'),
        stand_ins_open_anew: coalesce(switches.stand_ins_open_anew, false),
        notes_openings_read: coalesce(switches.notes_openings_read, true),
        scores_samples: coalesce(switches.scores_samples, true)
    } as switches
)
from stored
