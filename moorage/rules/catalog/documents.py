"""Field types and validation shared by the readers of providers' JSON and YAML."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from moorage.rules.catalog import cells
from moorage.rules.catalog.amounts import bounded
from moorage.rules.catalog.rows import CatalogError
from moorage.rules.validation import model_errors

TypeName = Annotated[str, AfterValidator(cells.instance_type)]
Location = Annotated[str, AfterValidator(cells.location)]
Amount = Annotated[Decimal, Field(ge=0, lt=10**6), AfterValidator(bounded)]
Time = Annotated[datetime, BeforeValidator(lambda raw: cells.utc_time(str(raw)))]

M = TypeVar("M", bound=BaseModel)


def validated(model: type[M], document: object) -> M:
    """Return the document as the model, or raise CatalogError with the first bad value's path."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise CatalogError(str(next(model_errors(error)))[:300]) from None
