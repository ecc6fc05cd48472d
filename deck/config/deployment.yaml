# DECK's default policy. To change it, copy this file to $DECK_HOME/deployment.yaml.
# docs/configuration.md lists every setting.

defaults:
  mode: SEMI
  tier_preference: [SELF_HOSTED, EXTERNAL]

services:
  grace:
    self_hosted:
      # Or your own worker: https://api.runpod.ai/v2/ENDPOINT_ID/runsync
      endpoint: local
    external:
      # A provider is used only once its key is in the vault: deck vault set groq
      providers_allowed: [groq, openai, anthropic]
  # Generated images. What it leaves out is as in grace.
  factory:
    external:
      providers_allowed: [replicate, stability, openai]

security:
  # The providers that may also get work that nobody asked for: summaries of whole sessions,
  # embeddings and descriptions of memories, and audit reviews.
  background_providers: []
