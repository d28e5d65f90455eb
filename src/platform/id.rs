//! Id newtypes. Every one is an `ID` in the API and a string in JSON.

/// Makes a type with `Display` and `From<String>` an `ID`.
#[macro_export]
macro_rules! graphql_id {
    ($name:ident) => {
        const _: () = {
            use async_graphql::parser::types::Field;
            use async_graphql::registry::Registry;
            use async_graphql::{
                ContextSelectionSet, ID, InputType, InputValueError, InputValueResult, OutputType, Positioned,
                ServerResult, Value,
            };

            impl InputType for $name {
                type RawValueType = Self;

                fn type_name() -> std::borrow::Cow<'static, str> {
                    <ID as InputType>::type_name()
                }

                fn create_type_info(registry: &mut Registry) -> String {
                    <ID as InputType>::create_type_info(registry)
                }

                fn parse(value: Option<Value>) -> InputValueResult<Self> {
                    Ok(ID::parse(value).map_err(InputValueError::propagate)?.0.into())
                }

                fn to_value(&self) -> Value {
                    Value::String(self.to_string())
                }

                fn as_raw_value(&self) -> Option<&Self> {
                    Some(self)
                }
            }

            impl OutputType for $name {
                fn type_name() -> std::borrow::Cow<'static, str> {
                    <ID as OutputType>::type_name()
                }

                fn create_type_info(registry: &mut Registry) -> String {
                    <ID as OutputType>::create_type_info(registry)
                }

                async fn resolve(&self, _: &ContextSelectionSet<'_>, _: &Positioned<Field>) -> ServerResult<Value> {
                    Ok(self.to_value())
                }
            }

            impl serde::Serialize for $name {
                fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                    serializer.collect_str(self)
                }
            }

            impl<'de> serde::Deserialize<'de> for $name {
                fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                    <String as serde::Deserialize>::deserialize(deserializer).map(Self::from)
                }
            }
        };
    };
}

/// An id that we number. Text that is no such number names nothing, like any unknown id.
#[macro_export]
macro_rules! serial_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::Type)]
        #[sqlx(transparent)]
        pub struct $name(pub i64);

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self($crate::platform::id::serial(&text))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, formatter)
            }
        }

        $crate::graphql_id!($name);
    };
}

/// An id that the host shop chose. It stays text: `007` is not `7`.
#[macro_export]
macro_rules! host_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::Type)]
        #[sqlx(transparent)]
        pub struct $name(pub String);

        impl From<&$name> for $crate::platform::invalidation::CacheKey {
            fn from(id: &$name) -> Self {
                Self::new(stringify!($name), &id.0)
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str(&self.0)
            }
        }

        $crate::graphql_id!($name);
    };
}

/// The number that `text` spells exactly, or 0, which no row has.
pub fn serial(text: &str) -> i64 {
    if text.starts_with(|first| matches!(first, '1'..='9')) { text.parse().unwrap_or(0) } else { 0 }
}

/// Splits an id such as `12-345` into what comes before its last dash, and the number after it, or 0.
pub fn numbered(text: &str) -> (&str, i32) {
    let (parent, number) = text.rsplit_once('-').unwrap_or_default();
    (parent, serial(number).try_into().unwrap_or(0))
}
