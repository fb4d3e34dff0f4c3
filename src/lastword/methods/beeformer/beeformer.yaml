description: Items whose text drew the same shoppers as that of the history
retrievers: [beeformer]
profiles:
  gpu:
    beeformer: {layers: 12, items: 10000}
