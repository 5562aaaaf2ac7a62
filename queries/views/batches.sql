-- What was sent to providers' batch services, and what became of it?
-- Grain: one row per (label).
--   label: the name that sat gave it, which OpenAI and Gemini also show
--   member: the model that was asked
--   id: the provider's name for it; null unless it is known to have arrived
--   calls: how many calls it holds
--   status: outstanding, completed, failed, expired or cancelled; crowded if it was turned away for
--     its size or a full queue; unsent if it never arrived
--   detail: what the provider said about how it ended
--   submitted_at: when it was sent, in UTC
select
    label, member, id,
    len(lines) as calls,
    coalesce(ending, 'outstanding') as status,
    detail,
    make_timestamp("at" * 1000000) as submitted_at
from batch_intended
left join batch_submitted using (label)
left join batch_ended using (label)
order by batch_intended.seq
