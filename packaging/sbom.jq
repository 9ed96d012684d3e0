# Turns lines of `NAME vVERSION …|LICENCE` into a CycloneDX 1.5 bill of materials.
def component: {
  type: "library",
  name,
  version,
  purl: "pkg:cargo/\(.name)@\(.version | @uri)",
  # Older crates write a slash for OR.
  licenses: [{expression: (.licence | gsub(" ?/ ?"; " OR "))}]
};
{
  bomFormat: "CycloneDX",
  specVersion: "1.5",
  version: 1,
  metadata: {component: ({name: "belljar", $version, licence: "Apache-2.0"} | component | .type = "application")},
  components: (
    [inputs | capture("^(?<name>\\S+) v(?<version>[^ |]+)[^|]*\\|(?<licence>.*?)( \\(\\*\\))?$")]
    | map(select(.name | startswith("belljar") | not) | component)
    | unique_by(.purl)
    | . + [{type: "library", name: "glibc", licenses: [{expression: "LGPL-2.1-or-later"}]}]
  )
}
