"""/v1/responses: CHAT in the format of OpenAI's Responses API."""
