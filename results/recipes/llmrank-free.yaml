description: llmrank, with no limit on what the LLM writes
extends: llmrank
settings:
  llmrank: {constrained: false}
