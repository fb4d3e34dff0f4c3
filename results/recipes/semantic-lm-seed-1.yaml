description: semantic-lm, to be trained with --seed 1
extends: semantic-lm
