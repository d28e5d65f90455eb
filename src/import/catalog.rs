//! Catalog imports: each row is a SKU, and may repeat the values of its product and seller.

use async_graphql::MaybeUndefined;
use foldhash::{HashMap, HashMapExt};
use sqlx::PgConnection;
use tokio::task::block_in_place;

use super::catalog_rows::{CatalogRows, RowRole};
use super::cell::RowState;
use super::column::Column;
use super::dialect::Dialect;
use super::grouping::RowGroups;
use super::importer::{ImportContext, Importer};
use super::normalize::make_excerpt;
use super::report::{RowResult, RowResults, describe_change};
use super::row_parser::{Problem, RowParser};
use super::value;
use crate::campaign::{self, CatalogueChange};
use crate::catalog::{
    self, ProductField, ProductId, ProductInput, ProductPath, SellerId, SellerInput, SkuField, SkuInput, Stored,
};
use crate::platform::database::{Lock, column, distinct};
use crate::platform::error::{Code, Result, RuleViolation};
use crate::platform::money::Exact;

pub struct CatalogImporter<'a> {
    context: ImportContext<'a>,
    rows: CatalogRows<'a>,
    duplicate_rows: HashMap<usize, usize>,
    chunks: Vec<Vec<usize>>,
    /// Each seller's name in the whole file, since any one row may give it.
    seller_names: HashMap<SellerId, SharedValue>,
}

pub struct CatalogPlan {
    sellers: Vec<SellerInput>,
    products: Vec<ProductInput>,
}

/// A value that several rows may give: the first, and the first that differs from it, each with its row number.
#[derive(Default)]
struct SharedValue {
    first: Option<(String, u32)>,
    conflicting: Option<(String, u32)>,
}

impl SharedValue {
    fn add_value(&mut self, value: Option<String>, row_number: u32) {
        match (&self.first, value) {
            (None, value) => self.first = value.zip(Some(row_number)),
            (Some((first, _)), Some(value)) if *first != value => {
                self.conflicting.get_or_insert((value, row_number));
            }
            _ => {}
        }
    }

    fn get_value(&self) -> Option<String> {
        self.first.as_ref().map(|(value, _)| value.clone())
    }

    /// The conflict is a problem of every row that shares the value, since none takes precedence.
    fn find_conflict(&self, column: Column) -> Option<Problem> {
        let ((first, first_row), (other, other_row)) = self.first.as_ref().zip(self.conflicting.as_ref())?;
        let (first, other) = (make_excerpt(first), make_excerpt(other));
        let message =
            format!("It is \"{first}\" in row {first_row} but \"{other}\" in row {other_row}. Make them the same.");
        Some(Problem::new(column, Code::Invalid, message))
    }
}

/// What the file's rows say about one product.
#[derive(Default)]
struct ProductRows {
    id: String,
    name: SharedValue,
    image_url: SharedValue,
    seller_id: SharedValue,
    /// The rows whose cells all parsed.
    skus: Vec<SkuRow>,
}

struct SkuRow {
    index: usize,
    sku: SkuInput,
    problems: Vec<Problem>,
}

impl<'a> CatalogImporter<'a> {
    /// Indexes the table, and takes the lock of a real import.
    pub async fn prepare(connection: &mut PgConnection, context: ImportContext<'a>) -> Result<Self> {
        let importer = block_in_place(|| Self::index_rows(context))?;
        if !context.import.dry_run {
            Lock::Catalog.take(connection).await?;
        }
        Ok(importer)
    }

    fn index_rows(context: ImportContext<'a>) -> Result<Self> {
        let table = context.table;
        let rows = CatalogRows::new(table)?;
        let (mut by_sku, mut by_product) = (RowGroups::default(), RowGroups::default());
        let mut seller_names = HashMap::<_, SharedValue>::new();
        for index in 0..table.count_rows() {
            let row = table.decode_row(index)?;
            let role = rows.classify_row(&row);
            if row.state != RowState::Normal || role == RowRole::Totals {
                continue;
            }
            let mut parser = RowParser::new(table, &row);
            if let Some(sku_id) = table.find_id(&row, Column::SkuId).filter(|_| role != RowRole::Product) {
                by_sku.assign_row(index, &sku_id);
            }
            if let Some(product_id) = rows.parse_product_id(&mut parser, role) {
                by_product.assign_row(index, &product_id);
            }
            if let Some(name) = parser.parse_optional(Column::SellerName, value::parse_text)
                && let Some(id) = table.find_id(&row, Column::SellerId)
            {
                seller_names.entry(SellerId(id)).or_default().add_value(Some(name), row.number);
            }
        }
        let (duplicate_rows, chunks) = (by_sku.find_duplicate_rows(), by_product.split_into_chunks(table.count_rows()));
        Ok(Self { context, rows, duplicate_rows, chunks, seller_names })
    }

    /// Adds the row to its product, which is the last of `products` or a new one. Returns the row's result unless it
    /// is a SKU that needs validation.
    fn parse_row(&self, index: usize, products: &mut Vec<ProductRows>) -> Result<Option<RowResult>> {
        let table = self.context.table;
        let row = table.decode_row(index)?;
        let role = self.rows.classify_row(&row);
        if role == RowRole::Totals && !row.state.is_malformed() {
            return Ok(Some(RowResult::Skipped));
        } else if let Some(result) = self.context.find_state_result(&row) {
            return Ok(Some(result));
        }
        let mut parser = RowParser::new(table, &row);
        let product_id = self.rows.parse_product_id(&mut parser, role);
        let name = parser.parse_optional(Column::ProductName, value::parse_text);
        let image_url = self.rows.parse_image_url(&mut parser);
        let has_seller_name = parser.parse_optional(Column::SellerName, value::parse_text).is_some();
        let seller_id = parser.parse_id(Column::SellerId, has_seller_name);

        let mut product = product_id.and_then(|id| {
            if products.last().is_none_or(|product| product.id != id) {
                products.push(ProductRows { id, ..ProductRows::default() });
            }
            products.last_mut()
        });
        if let Some(product) = product.as_mut().filter(|_| role != RowRole::Variation) {
            // Shopify lists a product's further images in its later rows.
            let is_further_image = table.header.dialect == Dialect::Shopify && product.image_url.first.is_some();
            product.name.add_value(name, row.number);
            product.image_url.add_value(image_url.filter(|_| !is_further_image), row.number);
            product.seller_id.add_value(seller_id, row.number);
        }
        if role == RowRole::Product {
            return Ok(Some(parser.finish(Some(RowResult::Skipped)).unwrap_or_else(RowResult::Invalid)));
        }

        let sku_id = parser.parse_sku_id(index, &self.duplicate_rows)?;
        let price = parser.parse_cell(Column::ListPrice, true, |cell| table.numbers.parse_price(cell));
        let stock = self.rows.parse_stock(&mut parser, &row);
        let sku = sku_id.zip(price).zip(stock).map(|((id, price), stock)| SkuInput {
            id,
            price: Exact(price),
            stock,
            specs: MaybeUndefined::Undefined,
            listed: MaybeUndefined::Undefined,
            discontinued: MaybeUndefined::Undefined,
            supply: Default::default(),
        });
        let added = parser.finish(product.zip(sku)).map(|(product, sku)| {
            product.skus.push(SkuRow { index, sku, problems: Vec::new() });
        });
        Ok(added.err().map(RowResult::Invalid))
    }

    fn build_seller_input(&self, id: &SellerId) -> Option<SellerInput> {
        Some(SellerInput {
            id: id.clone(),
            name: self.seller_names.get(id)?.get_value()?,
            premises: Default::default(),
        })
    }

    /// Also adds the problems of conflicting values and of the seller's name to the product's rows.
    fn build_product_input(&self, product: &mut ProductRows) -> ProductInput {
        let seller_id = product.seller_id.get_value().map(SellerId);
        let shared_values = [
            (Some(&product.name), Column::ProductName),
            (Some(&product.image_url), Column::ImageUrl),
            (Some(&product.seller_id), Column::SellerId),
            (seller_id.as_ref().and_then(|id| self.seller_names.get(id)), Column::SellerName),
        ];
        let seller_error =
            seller_id.as_ref().and_then(|id| catalog::check_sellers(&[self.build_seller_input(id)?]).0.pop());
        for row in &mut product.skus {
            row.problems.extend(shared_values.iter().filter_map(|&(value, column)| value?.find_conflict(column)));
            row.problems
                .extend(seller_error.iter().map(|error| Problem::new(Column::SellerName, error.code, &error.message)));
        }
        ProductInput {
            id: ProductId(product.id.clone()),
            name: product.name.get_value().unwrap_or_default(),
            image_url: product.image_url.get_value().map_or(MaybeUndefined::Undefined, MaybeUndefined::Value),
            seller_id: seller_id.map_or(MaybeUndefined::Undefined, MaybeUndefined::Value),
            skus: column(&product.skus, |row| row.sku.clone()),
        }
    }

    fn assign_violation_to_rows(&self, violation: RuleViolation<ProductPath>, products: &mut [ProductRows]) {
        let RuleViolation { code, path, mut message } = violation;
        let product = &mut products[path.product_index];
        let mut rows = product.skus.as_mut_slice();
        let column = match path.field {
            ProductField::Sku { sku_index, field } => {
                rows = &mut rows[sku_index..=sku_index];
                match field {
                    SkuField::Price => Column::ListPrice,
                    SkuField::Stock => Column::Stock,
                    _ => Column::SkuId,
                }
            }
            ProductField::Id => Column::ProductId,
            ProductField::Name if product.name.first.is_none() => {
                message = format!("The cell is empty, and no other row gives the name of product {}.", product.id);
                Column::ProductName
            }
            ProductField::Name => Column::ProductName,
            ProductField::ImageUrl => Column::ImageUrl,
            // A seller that the file names is created with its products.
            ProductField::SellerId
                if product.seller_id.get_value().is_some_and(|id| self.seller_names.contains_key(&SellerId(id))) =>
            {
                return;
            }
            ProductField::SellerId => Column::SellerId,
        };
        rows.iter_mut().for_each(|row| row.problems.push(Problem::new(column, code, &message)));
    }

    fn compare_with_stored(&self, product: &ProductInput, sku: &SkuInput, stored: &Stored) -> RowResult {
        const NAMES: [&str; 6] = ["price", "stock", "name", "image", "seller", "seller name"];
        let to_text = |value: Option<&String>| value.cloned().unwrap_or_default();
        let old_product = stored.products.get(&product.id);
        let image_url = product.image_url.value().or(old_product.and_then(|old| old.image_url.as_ref()));
        let seller_id = product.seller_id.value().or(old_product.and_then(|old| old.seller_id.as_ref()));
        let old_seller_name =
            product.seller_id.value().and_then(|id| stored.sellers.get(id)).map(|seller| &seller.name);
        let new_seller = product.seller_id.value().and_then(|id| self.build_seller_input(id));

        let new_values = [
            self.context.shop.currency.price(sku.price.0).map(|price| price.to_string()).unwrap_or_default(),
            sku.stock.to_string(),
            product.name.clone(),
            to_text(image_url),
            to_text(seller_id.map(|id| &id.0)),
            to_text(new_seller.as_ref().map(|seller| &seller.name).or(old_seller_name)),
        ];
        let old_values = stored.skus.get(&sku.id).zip(old_product).map(|(sku, product)| {
            [
                sku.price.to_string(),
                sku.stock.to_string(),
                product.name.clone(),
                to_text(product.image_url.as_ref()),
                to_text(product.seller_id.as_ref().map(|id| &id.0)),
                to_text(old_seller_name),
            ]
        });
        let (action, make_result): (_, fn(_) -> RowResult) = match &old_values {
            Some(old_values) if *old_values == new_values => return RowResult::Unchanged,
            Some(_) => ("change", RowResult::Updated),
            None => ("create", RowResult::Created),
        };
        let describe = || (sku.id.clone(), describe_change(action, NAMES, old_values, new_values));
        make_result(self.context.import.dry_run.then(describe))
    }
}

impl Importer for CatalogImporter<'_> {
    type Plan = CatalogPlan;
    type Deferred = CatalogueChange;

    fn get_chunks(&self) -> &[Vec<usize>] {
        &self.chunks
    }

    async fn validate_chunk(
        &self,
        connection: &mut PgConnection,
        chunk: &[usize],
    ) -> Result<(RowResults, CatalogPlan)> {
        let (mut results, mut product_rows) = (Vec::new(), Vec::new());
        for &index in chunk {
            results.extend(self.parse_row(index, &mut product_rows)?.map(|result| (index, result)));
        }
        let mut products: Vec<_> = product_rows.iter_mut().map(|rows| self.build_product_input(rows)).collect();
        let (stored, violations) = catalog::check_products(connection, self.context.shop.currency, &products).await?;
        for violation in violations {
            self.assign_violation_to_rows(violation, &mut product_rows);
        }

        for (product, rows) in products.iter_mut().zip(product_rows) {
            product.skus.clear();
            for SkuRow { index, sku, problems } in rows.skus {
                if problems.is_empty() {
                    results.push((index, self.compare_with_stored(product, &sku, &stored)));
                    product.skus.push(sku);
                } else {
                    results.push((index, RowResult::Invalid(problems)));
                }
            }
        }
        products.retain(|product| !product.skus.is_empty());
        let seller_ids = distinct(products.iter().filter_map(|product| product.seller_id.value()));
        let sellers = seller_ids.into_iter().filter_map(|id| self.build_seller_input(id)).collect();
        Ok((results, CatalogPlan { sellers, products }))
    }

    async fn write_chunk(
        &self,
        connection: &mut PgConnection,
        plan: CatalogPlan,
        change: &mut CatalogueChange,
    ) -> Result<()> {
        campaign::upsert_sellers(connection, &plan.sellers).await?;
        change.write(connection, self.context.shop, self.context.actor, &plan.products).await
    }

    async fn write_deferred(&self, connection: &mut PgConnection, change: CatalogueChange) -> Result<()> {
        change.finish(connection, self.context.shop).await
    }
}
