"""Finds the class behind a method's name, and imports it only then."""

from pkgutil import resolve_name

from lastword.recommender.errors import ArtifactError
from lastword.recommender.parts import Part

PART_TYPES = {
    "popular": "retrievers.popular:Popular",
    "covisit": "retrievers.covisit:Covisit",
    "graph": "retrievers.witnesses:Graph",
    "trend": "retrievers.witnesses:Trend",
    "text": "retrievers.text:TextSimilarity",
    "sasrec": "retrievers.sequential:SasRec",
    "gru4rec": "retrievers.sequential:Gru4Rec",
    "bert4rec": "retrievers.sequential:Bert4Rec",
    "fusion": "retrievers.fusion:Fusion",
    "encoder": "retrievers.encoder:TextEncoder",
    "semantic-lm": "deciders.semantic_lm:SemanticLm",
    "soft-llm": "deciders.soft_llm:SoftLlm",
    "blend": "deciders.blend:Blend",
    "pretrained": "llm.stored:Pretrained",
    "llmrank": "deciders.prompted.llmrank:LlmRank",
    "reflect": "deciders.prompted.llmrank:Reflect",
    "choice-adapter": "deciders.prompted.llamarec:ChoiceAdapter",
    "llamarec": "deciders.prompted.llamarec:LlamaRec",
    "soft-choice-adapter": "deciders.prompted.llamarec:SoftChoiceAdapter",
    "llara": "deciders.prompted.llamarec:Llara",
    "like-adapter": "deciders.prompted.tallrec:LikeAdapter",
    "like-projector": "deciders.prompted.tallrec:LikeProjector",
    "tallrec": "deciders.prompted.tallrec:TallRec",
    "title-adapter": "deciders.prompted.genrec:TitleAdapter",
    "genrec": "deciders.prompted.genrec:GenRec",
    "title-vectors": "deciders.prompted.bigrec:TitleVectors",
    "bigrec": "deciders.prompted.bigrec:BigRec",
    "id-search": "deciders.generative.writer:IdSearch",
    "rq-vae": "deciders.generative.codes:ItemCodes",
    "letter-codes": "deciders.generative.codes:LetterCodes",
    "tiger": "deciders.generative.tiger:Tiger",
    "letter": "deciders.generative.tiger:Letter",
    "liger": "deciders.generative.liger:Liger",
    "p5": "deciders.generative.p5:P5",
    "p5-cid": "deciders.generative.p5:P5Cid",
    "pod": "deciders.generative.p5:Pod",
    "rationales": "deciders.generative.p5:Rationales",
    "rdrec": "deciders.generative.p5:RdRec",
}


def part_type(method: str) -> type[Part]:
    if method not in PART_TYPES:
        raise ArtifactError(f"The method {method!r} is from a newer Lastword. Upgrade Lastword.")
    return resolve_name(f"lastword.recommender.{PART_TYPES[method]}")
