"""Turns the JSON of one Kubernetes object into accounting's types, reading only what is needed."""

from capacity.kube.decode.decoder import KINDS, DecodeError, Decoder, stored_kind

__all__ = ["KINDS", "DecodeError", "Decoder", "stored_kind"]
