//! Exports of orders, sales series and erasure.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

use super::{Client, Json, Shop};

/// A CSV row by column name.
pub type ExportedOrder = BTreeMap<String, String>;

impl Client {
    pub async fn request_order_export(&self, filter: Value) -> Value {
        self.mutate("ordersExport", &[("filter", "OrderFilter", filter)], "url").await
    }

    pub async fn export_orders(&self, filter: Value) -> Vec<ExportedOrder> {
        let url = self.request_order_export(filter).await.accepted();
        let reply = self.get(&url.text()[url.text().find("/downloads/").unwrap()..]).await;
        assert_eq!((reply.status, reply.header("content-type")), (200, "text/csv; charset=utf-8"), "{}", reply.body);
        csv::Reader::from_reader(reply.body.text().as_bytes()).deserialize().map(Result::unwrap).collect()
    }

    /// `arguments` is GraphQL source text.
    pub async fn get_sales_series(&self, arguments: &str) -> Value {
        let query = format!("{{ salesSeries({arguments}) {{ startsAt orders paidOrders units revenue rejections }} }}");
        self.execute_query(&query, json!({})).await
    }

    /// Returns the sums of `orders`, `paidOrders`, `units`, `revenue` and `rejections`, separated by spaces.
    pub async fn sum_sales_series(&self, arguments: &str) -> String {
        let series = self.get_sales_series(arguments).await;
        let sum_field = |name| series.items().iter().map(|point| parse_decimal(&point[name])).sum::<Decimal>();
        let sums = ["orders", "paidOrders", "units", "revenue", "rejections"].map(sum_field);
        sums.map(|sum| sum.normalize().to_string()).join(" ")
    }

    pub async fn erase_shopper(&self, shopper_id: &str) -> Value {
        let arguments = [("shopperId", "ID!", json!(shopper_id))];
        self.mutate("shopperErase", &arguments, "erasure { pseudonym orders draws events }").await
    }
}

pub fn parse_decimal(value: &Value) -> Decimal {
    value.to_string().trim_matches('"').parse().unwrap()
}

impl Shop {
    /// Returns each `table.column` of any schema and type whose text or bytes contain `needle`.
    pub async fn list_columns_containing(&self, needle: &str) -> Vec<String> {
        let mut connection = self.sql().await;
        let statement = sqlx::query_scalar(
            "SELECT string_agg(format(
                 'SELECT %L WHERE EXISTS (SELECT 1 FROM %I.%I WHERE strpos(%s, $1) > 0)',
                 table_name || '.' || column_name, table_schema, table_name,
                 format(CASE data_type WHEN 'bytea' THEN 'encode(%I, ''escape'')' ELSE '%I::text COLLATE \"C\"' END, column_name)
             ), ' UNION ALL ')
             FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
             WHERE table_type = 'BASE TABLE' AND table_schema !~ '^(pg_|information_schema|citus|columnar)'",
        );
        let statement: String = statement.fetch_one(&mut connection).await.unwrap();
        let query = sqlx::query_scalar::<_, String>(AssertSqlSafe(statement)).bind(needle);
        super::sorted(query.fetch_all(&mut connection).await.unwrap())
    }
}
