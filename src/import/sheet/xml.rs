//! Streaming access to the XML parts of a workbook.

use std::borrow::Cow;
use std::io::BufRead;

use anyhow::Result;
use quick_xml::XmlVersion;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};

pub enum XmlEvent<'a> {
    Start(&'a BytesStart<'a>),
    Text(&'a str),
    /// The element's name with its prefix.
    End(&'a str),
}

/// Visits the document's events in order. An empty element gives both a start and an end.
pub fn visit_xml(source: impl BufRead, mut visit: impl FnMut(XmlEvent<'_>) -> Result<()>) -> Result<()> {
    let mut reader = quick_xml::Reader::from_reader(source);
    reader.config_mut().expand_empty_elements = true;
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer)? {
            Event::Start(element) => visit(XmlEvent::Start(&element))?,
            Event::End(element) => visit(XmlEvent::End(element.name().0))?,
            Event::Text(text) => visit(XmlEvent::Text(&text))?,
            Event::GeneralRef(entity) => match entity.resolve_char_ref()? {
                Some(character) => visit(XmlEvent::Text(character.encode_utf8(&mut [0; 4])))?,
                None => visit(XmlEvent::Text(resolve_predefined_entity(&entity).unwrap_or_default()))?,
            },
            Event::Eof => return Ok(()),
            _ => {}
        }
    }
}

pub fn strip_namespace(name: &str) -> &str {
    name.rsplit_once(':').map_or(name, |(_, local_name)| local_name)
}

/// A `name` without a prefix matches the attribute in any namespace.
pub fn find_attribute<'a>(element: &'a BytesStart<'_>, name: &str) -> Option<Cow<'a, str>> {
    let mut attributes = element.attributes();
    let mut attributes = attributes.with_checks(false).flatten();
    let attribute = attributes.find(|attribute| attribute.key.0 == name || strip_namespace(attribute.key.0) == name)?;
    attribute.normalized_value(XmlVersion::Implicit1_0).ok()
}

pub fn find_number(element: &BytesStart<'_>, name: &str) -> Option<u32> {
    find_attribute(element, name)?.parse().ok()
}

pub fn find_boolean(element: &BytesStart<'_>, name: &str) -> Option<bool> {
    find_attribute(element, name).map(|value| value == "1" || value == "true")
}
