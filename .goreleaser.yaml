# The command's release archives. "make archives VERSION=v0.1.0" builds them in dist/.
version: 2
project_name: workpool

builds:
  - main: ./cmd/workpool
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release={{ .Version }}"]

archives:
  - name_template: "workpool_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    files: [LICENSE, README.md, CHANGELOG.md]
    format_overrides:
      - goos: windows
        formats: [zip]

checksum:
  name_template: "workpool_{{ .Version }}_SHA256SUMS"

# Each module has a tag of its own, so the version is given and not read from git.
# A snapshot also publishes nothing.
snapshot:
  version_template: "{{ .Env.VERSION }}"
