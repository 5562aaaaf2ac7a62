-- Which strategies were proposed?
-- Grain: one row per (seq).
select seq, path, unnest(from_json(payload, '{
    "strategy": "json", "definition": "varchar", "turns": "integer", "parent": "varchar",
    "source_problem": "varchar", "round": "integer", "rationale": "varchar", "reply": "varchar",
    "duplicate_of": "varchar", "origin": "varchar"
}'))
from log
where type = 'StrategyProposed'
