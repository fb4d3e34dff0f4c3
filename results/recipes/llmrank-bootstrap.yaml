description: llmrank, merged over three shuffles
extends: llmrank
settings:
  llmrank: {remedy: bootstrap}
