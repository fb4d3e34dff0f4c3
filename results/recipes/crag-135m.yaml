description: crag with the small default LLM
extends: crag
assistant: {reader: crag, model: HuggingFaceTB/SmolLM2-135M-Instruct}
