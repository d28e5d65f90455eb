//! The rules, once: a SKU is on a seller's list unless a reason bars it.

use async_graphql::Enum;

use super::facts::{Item, Items, Store};
use crate::catalog::SkuId;

/// One of a seller's three lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
#[graphql(name = "AvailabilityKind")]
pub enum Kind {
    /// SKUs that can be bought for the seller from a supplier. For operators, the service and the seller itself.
    Procurable,
    /// SKUs that can be sent to the seller. For operators, the service and the seller itself.
    Replenishable,
    /// SKUs that the seller can sell now. Public.
    Sellable,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Procurable, Self::Replenishable, Self::Sellable];

    pub fn name(self) -> &'static str {
        match self {
            Self::Procurable => "procurable",
            Self::Replenishable => "replenishable",
            Self::Sellable => "sellable",
        }
    }
}

/// Why a SKU is excluded from one or more of a seller's lists. For a bundle, the reason may concern a component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Enum)]
#[graphql(name = "AvailabilityReason")]
pub enum Reason {
    /// There is no such seller.
    UnknownSeller,
    /// There is no such SKU.
    UnknownSku,
    /// No active group of the seller has it in the assortment.
    NotInAssortment,
    /// It is discontinued.
    Discontinued,
    /// The seller is among its blocked sellers.
    Blocked,
    /// The seller has too little stock of it to sell.
    OutOfStock,
    /// It belongs to a third party, so it is neither replenished nor procured.
    ThirdParty,
    /// The seller lacks its kind of storage.
    NoStorage,
    /// It is a trial SKU, and none of the groups that supply it to the seller accepts trials.
    TrialNotAccepted,
    /// It has no supplier to procure it from.
    NoSupplier,
    /// It is a bundle, whose components are procured instead.
    Bundle,
}

impl Reason {
    fn bars(self) -> &'static [Kind] {
        match self {
            Self::UnknownSeller | Self::UnknownSku | Self::NotInAssortment | Self::Discontinued | Self::Blocked => {
                &Kind::ALL
            }
            Self::OutOfStock => &[Kind::Sellable],
            Self::ThirdParty | Self::NoStorage | Self::TrialNotAccepted => &[Kind::Procurable, Kind::Replenishable],
            Self::NoSupplier | Self::Bundle => &[Kind::Procurable],
        }
    }

    fn holds_for_every_seller(self) -> bool {
        matches!(self, Self::UnknownSku | Self::Discontinued | Self::ThirdParty | Self::NoSupplier | Self::Bundle)
    }

    /// `subject` is the SKU or the component that the reason is about.
    pub fn explain(self, subject: &str) -> String {
        let cause = match self {
            Self::UnknownSeller => "there is no such seller".into(),
            Self::UnknownSku => format!("there is no {subject}"),
            Self::NotInAssortment => format!("no active group of the seller has {subject} in its assortment"),
            Self::Discontinued => format!("{subject} is discontinued"),
            Self::Blocked => format!("the seller is blocked from {subject}"),
            Self::OutOfStock => format!("the seller has too little stock of {subject}"),
            Self::ThirdParty => format!("{subject} is a third party's, not self-operated"),
            Self::NoStorage => format!("the seller lacks the storage that {subject} needs"),
            Self::TrialNotAccepted => format!("{subject} is on trial, and no group that supplies it accepts trials"),
            Self::NoSupplier => format!("{subject} has no supplier"),
            Self::Bundle => format!("{subject} is a bundle, whose components are procured instead"),
        };
        let lists: Vec<_> = self.bars().iter().map(|kind| kind.name()).collect();
        format!("Not {}: {cause}.", lists.join(", not "))
    }
}

/// Tells `found` every reason that bars `item` from a list of `store`, and which SKU it is about.
pub fn reasons<'a>(store: &Store, item: &'a Item, items: &'a Items, mut found: impl FnMut(Reason, &'a SkuId)) {
    let mut bar = |applies: bool, reason, subject: &'a Item| {
        if applies {
            found(reason, &subject.id);
        }
    };
    let parts = || items.parts_of(item);
    let it_and_parts = || std::iter::once(item).chain(parts().map(|(part, _)| part));

    let assorted = store.assorts(item);
    bar(!assorted, Reason::NotInAssortment, item);
    for each in it_and_parts() {
        bar(each.discontinued, Reason::Discontinued, each);
        bar(each.supply.blocks(&store.id), Reason::Blocked, each);
    }
    if !assorted {
        return;
    }
    for each in it_and_parts() {
        bar(!each.self_operated, Reason::ThirdParty, each);
        bar(!store.storage.contains(&each.supply.storage), Reason::NoStorage, each);
        // A component need not be in an assortment itself: it comes through its bundle's groups too.
        let accepted = || store.takes_on_trial(each) || store.takes_on_trial(item);
        bar(each.supply.trial && !accepted(), Reason::TrialNotAccepted, each);
    }
    if item.supply.is_bundle() {
        bar(true, Reason::Bundle, item);
        for (part, quantity) in parts() {
            bar(part.stock_at(store) < quantity, Reason::OutOfStock, part);
        }
    } else {
        bar(!item.supply.has_supplier, Reason::NoSupplier, item);
        bar(item.self_operated && item.stock_at(store) < 1, Reason::OutOfStock, item);
    }
}

/// What the reasons for one seller and SKU add up to.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    barred: [bool; 3],
    barred_everywhere: [bool; 3],
}

impl Verdict {
    pub fn of(store: &Store, item: &Item, items: &Items) -> Self {
        let mut verdict = Self::default();
        reasons(store, item, items, |reason, _| verdict.add(reason));
        verdict
    }

    pub fn add(&mut self, reason: Reason) {
        for &kind in reason.bars() {
            self.barred[kind as usize] = true;
            self.barred_everywhere[kind as usize] |= reason.holds_for_every_seller();
        }
    }

    pub fn allows(self, kind: Kind) -> bool {
        !self.barred[kind as usize]
    }

    /// Whether any seller at all has it on this list, if this seller's verdict settles that.
    pub fn for_any_seller(self, kind: Kind) -> Option<bool> {
        (self.allows(kind) || self.barred_everywhere[kind as usize]).then_some(self.allows(kind))
    }
}
