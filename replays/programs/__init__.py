"""Agent programs that call their models through OpenAI's protocol."""
