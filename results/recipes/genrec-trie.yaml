description: genrec, held to the titles of allowed items
extends: genrec
settings:
  genrec: {trie: true}
