//! Generates the API's code without a system `protoc`, the serde attributes that give each message
//! its `--json` form, and the lists of names that `Daemon.Capabilities` answers with.

use std::{
    env,
    error::Error,
    fs, io,
    path::{Path, PathBuf},
};

use prost_build::{Config, Service, ServiceGenerator};
use protox::prost_reflect::{DescriptorPool, FieldDescriptor, Kind};

/// Fields whose JSON form differs from the rules in [`serde_attribute`].
const EXCEPTIONS: &[(&str, &str)] = &[
    ("ActiveTool.tool", "flatten"),
    ("Diagnostic.excerpt", "skip"),
    ("Error.tool_to_allow", r#"skip_serializing_if = "Option::is_none""#),
    ("ListResponse.changed", r#"skip_serializing_if = "Vec::is_empty""#),
    ("ListResponse.warnings", r#"skip_serializing_if = "Vec::is_empty""#),
    ("Offer.extension_id", r#"skip_serializing_if = "Option::is_none""#),
    ("ShowResponse.extension", "flatten"),
    ("StateResponse.extension", "flatten"),
];

/// Replies that the daemon encodes once and sends many times.
const REUSED_REPLIES: [&str; 1] = ["ListResponse"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=autohand");
    let mut files = fs::read_dir("autohand/v1")?
        .map(|entry| entry.map(|entry| entry.path()))
        .collect::<Result<Vec<_>, _>>()?;
    files.sort();
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true).open_files(files)?;

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptor.bin"), compiler.encode_file_descriptor_set())?;
    write_names(&compiler.descriptor_pool(), &out)?;

    let mut config = Config::new();
    config
        .service_generator(Box::new(Stubs))
        .skip_debug([".autohand.v1.Context"])
        .message_attribute(".", r#"#[derive(serde::Serialize)] #[serde(rename_all = "camelCase")]"#)
        .enum_attribute(".", r#"#[derive(serde::Serialize)] #[serde(rename_all = "snake_case")]"#);
    for message in compiler.descriptor_pool().all_messages() {
        for field in message.fields() {
            if let Some(attribute) = serde_attribute(&field) {
                let path = format!(".{}", field.full_name());
                config.field_attribute(path, format!("#[serde({attribute})]"));
            }
        }
    }
    Ok(config.compile_fds(compiler.file_descriptor_set())?)
}

/// tonic's clients and servers, but a server returns each of [`REUSED_REPLIES`] as `Encoded`.
struct Stubs;

impl ServiceGenerator for Stubs {
    fn generate(&mut self, mut service: Service, code: &mut String) {
        let stubs = tonic_prost_build::configure().build_transport(false);
        stubs.clone().build_server(false).service_generator().generate(service.clone(), code);
        for method in &mut service.methods {
            if REUSED_REPLIES.contains(&method.output_type.as_str()) {
                method.output_type = format!("crate::Encoded<crate::{}>", method.output_type);
            }
        }
        stubs.build_client(false).service_generator().generate(service, code);
    }
}

/// Writes the schema's calls, fields and enum values to a file each, one name a line.
fn write_names(schema: &DescriptorPool, out: &Path) -> io::Result<()> {
    let mut calls = Vec::new();
    for service in schema.services() {
        calls.extend(service.methods().map(|call| format!("{}.{}", service.name(), call.name())));
    }
    let mut fields = Vec::new();
    for message in schema.all_messages().filter(|message| !message.is_map_entry()) {
        fields.extend(message.fields().map(|field| short_name(&field)));
    }
    let mut enum_values = Vec::new();
    for kind in schema.all_enums() {
        enum_values.extend(kind.values().map(|value| value.name().to_owned()));
    }
    let write = |file: &str, mut names: Vec<String>| {
        names.sort();
        fs::write(out.join(file), names.join("\n"))
    };
    write("calls.txt", calls)?;
    write("fields.txt", fields)?;
    write("enum_values.txt", enum_values)
}

/// Such as `RunRequest.dry_run`.
fn short_name(field: &FieldDescriptor) -> String {
    format!("{}.{}", field.parent_message().name(), field.name())
}

/// An enum is written by name, and a field named `x_json` as the JSON value `x`.
fn serde_attribute(field: &FieldDescriptor) -> Option<String> {
    let name = short_name(field);
    if let Some((_, attribute)) = EXCEPTIONS.iter().find(|(path, _)| *path == name) {
        return Some((*attribute).to_owned());
    }
    if field.name().ends_with("_json") {
        let key = field.json_name().trim_end_matches("Json");
        return Some(format!(r#"rename = "{key}", serialize_with = "crate::json::embedded""#));
    }
    match field.kind() {
        Kind::Enum(kind) if !field.is_list() => {
            Some(format!(r#"serialize_with = "crate::json::by_name::<{}, _>""#, kind.name()))
        }
        _ => None,
    }
}
