"""Routes that export and erase a user."""

from fastapi import APIRouter

router = APIRouter(prefix="/v1", tags=["Audits and seals"])
