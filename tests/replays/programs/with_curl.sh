# A draft, then a check of it.
ask() {
    jq -Rs '{model: "a", messages: [{role: "user", content: .}]}' |
        curl -sS "$OPENAI_BASE_URL/chat/completions" --json @- \
            -H "Authorization: Bearer $OPENAI_API_KEY" |
        jq -r '.choices[0].message.content'
}
problem=$(cat)
draft=$(echo "$problem" | ask)
printf '%s\n%s\nCheck it.' "$problem" "$draft" | ask
