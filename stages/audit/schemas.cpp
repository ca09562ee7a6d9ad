#include "stages/audit/schemas.h"

#include <fnmatch.h>
#include <rapidjson/document.h>
#include <rapidjson/schema.h>
#include <rapidjson/stringbuffer.h>

#include "common/core/process.h"
#include "common/core/text.h"

namespace dart {
namespace {

rapidjson::Document document_of(const std::string& text) {
  rapidjson::Document document;
  document.Parse(text.c_str());
  return document;
}

}  // namespace

struct Schemas::Schema {
  explicit Schema(const Json& source)
      : kind(source.at("title")), patterns(source.at("files")), compiled(document_of(source.dump())) {}

  std::string kind;
  std::vector<std::string> patterns;
  rapidjson::SchemaDocument compiled;
};

Schemas::Schemas() {
  for (const fs::path& file :
       find_files({share_folder() / "data-schema/*.schema.json"}, "the installation")) {
    schemas_.push_back(std::make_unique<Schema>(read_json(file)));
  }
}

Schemas::~Schemas() = default;

std::string Schemas::kind_of(const std::string& label) const {
  for (const auto& schema : schemas_) {
    for (const std::string& pattern : schema->patterns) {
      if (::fnmatch(pattern.c_str(), label.c_str(), 0) == 0) return schema->kind;
    }
  }
  return "";
}

std::string Schemas::violation(const std::string& kind, const Json& description) const {
  const auto schema = std::ranges::find_if(schemas_, [&](const auto& one) { return one->kind == kind; });
  rapidjson::SchemaValidator validator((*schema)->compiled);
  if (document_of(description.dump(-1, ' ', false, Json::error_handler_t::replace)).Accept(validator))
    return "";
  rapidjson::StringBuffer place;
  validator.GetInvalidDocumentPointer().Stringify(place);
  const Json::json_pointer at(place.GetString());
  const bool is_plain = description.contains(at) && description[at].is_primitive();
  return fmt::format("{}{} breaks '{}' in the schema of {}", at.empty() ? "it" : at.to_string(),
                     is_plain ? " = " + excerpt(trim(json_text(description[at]))) : "",
                     validator.GetInvalidSchemaKeyword(), kind);
}

}  // namespace dart
