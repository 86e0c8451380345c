description: pydantic 1 to 2
goal: Update for pydantic 2
dependencies:
  - {name: pydantic, version: ">=2,<3"}
groundwork: |
  Require pydantic 2 wherever else the project lists its dependencies. If it uses BaseSettings, add pydantic-settings.
guidance: |
  Keep what each model accepts, rejects and writes. Do not import from pydantic.v1.
  A field of type Optional, `X | None` or Any with no default is now required: give it `= None`, or Field(default=None).
  class Config becomes model_config = ConfigDict(...), where orm_mode is from_attributes, schema_extra is
  json_schema_extra, and allow_population_by_field_name is populate_by_name.
  validator becomes field_validator over @classmethod: pre=True is mode="before", `values` is info.data, and
  always=True needs validate_default. root_validator becomes model_validator, whose "after" mode takes and returns self.
  A validator's TypeError is no longer a ValidationError.
  dict, json, copy, schema, construct and parse_raw become model_dump, model_dump_json, model_copy, model_json_schema,
  model_construct and model_validate_json. model_dump_json writes no spaces and takes no options of json.dumps.
  regex, min_items and max_items become pattern, min_length and max_length. __root__ becomes RootModel, GenericModel
  becomes BaseModel, and parse_obj_as becomes TypeAdapter. Numbers are no longer turned into strings.
  __get_validators__ becomes __get_pydantic_core_schema__ or, on a model, model_validator.
  Leave a site that is not pydantic's, such as a response's json() or a dataclass's field.
lang: python
patterns:
  - $MODEL.parse_obj($$$)
  - $MODEL.parse_raw($$$)
  - $MODEL.parse_file($$$)
  - $MODEL.from_orm($$$)
  - $MODEL.update_forward_refs($$$)
  - $MODEL.construct($$$)
  - $MODEL.schema()
  - $MODEL.schema_json($$$)
  - $MODEL.dict($$$)
  - $MODEL.json($$$)
  - $MODEL.copy(update=$UPDATE)
  - $MODEL.copy(deep=$DEEP)
  - $MODEL.__fields__
  - $MODEL.__fields_set__
grep:
  - '^[ \t]+class Config\b'
  - '@(pydantic\.)?(root_)?validator\b'
  - '\b(GenericModel|parse_obj_as|__root__|__get_validators__|__modify_schema__|Constrained[A-Z]\w+)\b'
  - '^from pydantic import (\([^)]*|.*)\bBaseSettings\b|\bpydantic\.BaseSettings\b'
  - '\bpydantic\.(class_validators|datetime_parse|decorator|env_settings|error_wrappers|json|parse|schema|tools|typing|utils|validators)\b'
  - '\b(Field|con[a-z]+)\([^()]*\b(regex|min_items|max_items|unique_items|const|allow_mutation)='
  - '^    \w+: (Optional\[[^=\n]*\]|[^=\n]*\| None|Any) *(#.*)?$'
  - '^    \w+: (Optional\[[^=\n]*\]|[^=\n]*\| None|Any) = (pydantic\.)?Field(?=\(\s*(\w+=|\)))(?!\((?:[^()]|\([^()]*\))*?\bdefault(_factory)?=)'
paths: ["*.py"]

rules:
  - pattern: $MODEL.parse_obj($DATA)
    rewrite: $MODEL.model_validate($DATA)
    unless: {"*.py": 'def parse_obj\b'}
  - pattern: $MODEL.update_forward_refs()
    rewrite: $MODEL.model_rebuild()
  - pattern: $MODEL.__fields_set__
    rewrite: $MODEL.model_fields_set

cases:
  - name: methods that only pydantic has
    before: |
      Tree.update_forward_refs()
      given = Tree.parse_obj(data).__fields_set__
    after: |
      Tree.model_rebuild()
      given = Tree.model_validate(data).model_fields_set
  - name: a field that would become required
    expect: author
    before: |
      class User(BaseModel):
          email: Optional[str]

          class Config:
              orm_mode = True
    after: |
      class User(BaseModel):
          email: Optional[str] = None

          model_config = ConfigDict(from_attributes=True)
  - name: a field that would become required though it has options
    expect: author
    before: |
      class Feed(BaseModel):
          version: Optional[str] = Field(alias="@version")
    after: |
      class Feed(BaseModel):
          version: Optional[str] = Field(default=None, alias="@version")
  - name: a module that is gone
    expect: author
    before: from pydantic.json import pydantic_encoder
    after: from pydantic_core import to_jsonable_python
  - name: a validator
    expect: author
    before: |
      class User(BaseModel):
          @validator("email", pre=True)
          def strip(cls, email): ...
    after: |
      class User(BaseModel):
          @field_validator("email", mode="before")
          @classmethod
          def strip(cls, email): ...
  - name: a method that other objects have too
    expect: left
    before: body = response.json()
  - name: already migrated
    expect: no-site
    before: |
      class User(BaseModel):
          email: str | None = None
          name: Optional[str] = Field(None, alias="n")
          tags: Optional[list] = Field(
              alias="t", default_factory=list
          )

          @field_validator("email")
          @classmethod
          def lower(cls, email): ...
